from reflexion_server.cli import main

raise SystemExit(main())
