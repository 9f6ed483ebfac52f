from cropcap.cli import main

raise SystemExit(main())
