from cropcap.product.cli import main

raise SystemExit(main())
