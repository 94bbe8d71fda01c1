from anfora.cli import main

raise SystemExit(main())
