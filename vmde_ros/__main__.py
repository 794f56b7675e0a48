import sys

from vmde_ros.cli.main import main

sys.exit(main())
