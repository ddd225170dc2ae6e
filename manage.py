#!/usr/bin/env python
from gaitweb.cli import main

if __name__ == "__main__":
    main()
