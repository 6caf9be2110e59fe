from mola_lo_py.ros.main import main

raise SystemExit(main())
