"""What users do with T5: generate, translate real text, and fine-tune."""
