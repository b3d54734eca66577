"""`python -m spamd`."""

from spamd.cli import main

raise SystemExit(main())
