import sys

from attn_tools.bench import main

sys.exit(main())
