#!/usr/bin/env python3
"""Measures Headway against UCX, libuv and Asio. README.md gives the method."""

import sys

from driver.cli import main

if __name__ == "__main__":
    sys.exit(main())
