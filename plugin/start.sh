#!/bin/sh
# A plugin's arguments are the same in every project, so a project names its routes in the
# environment: `sluice init` puts SLUICE_ROUTES=a,b in .claude/settings.local.json.

if ! command -v sluice >/dev/null; then
    echo "sluice is not on the PATH: the plugin does not bring the binary" >&2
    exit 127
fi
routes=$(printf %s "${SLUICE_ROUTES-}" | tr -d ' ')
exec sluice mcp ${routes:+--route "$routes"}
