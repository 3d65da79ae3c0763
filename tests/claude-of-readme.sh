#!/bin/sh
# Like Claude Code, this starts the server that .mcp.json names.
tr -d ' ,"\n' <.mcp.json | grep -q 'args:.mcp--routegeneric' && exec sluice mcp --route generic
