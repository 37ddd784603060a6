from mlgrade.cli import main

raise SystemExit(main())
