site_name: minnlp
strict: true
theme: { name: mkdocs, navigation_depth: 3 }
hooks: [scripts/site_pages.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            merge_init_into_class: true
            show_source: false
            show_if_no_docstring: true
validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn
not_in_nav: /source/
nav:
  - Home: index.md
  - Using T5:
      - translating.md
      - documents.md
      - generating.md
      - models.md
      - metrics.md
  - Training:
      - training.md
      - finetuning.md
      - pretraining.md
      - classifier.md
      - tagging.md
  - Studying and teaching:
      - reading.md
      - internals.md
      - experiments.md
      - explorer.md
      - studies.md
      - fast-path.md
      - proof.md
      - testing.md
      - teaching.md
  - Reference:
      - api.md
      - glossary.md
      - data.md
      - formats.md
      - limits.md
      - results.md
      - changelog.md
      - contributing.md
