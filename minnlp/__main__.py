from minnlp.cli.main import main

raise SystemExit(main())
