#!/usr/bin/env bash
# With no config file, sluice serves callers that have only openssl and curl.
set -euo pipefail

work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$work"' EXIT
cd "$work"
export SLUICE_HOME=$work/home WEBHOOK_SECRET=a-test-secret

# Waits for a line in a file.
await() {
    for _ in {1..900}; do
        grep -qs -- "$1" "$2" && return
        sleep 0.1
    done
    echo "FAILED: no '$1' in $2" >&2
    cat "$2" log >&2
    exit 1
}

expect() {
    [[ $1 == "$2" ]] || { echo "FAILED: got '$1', not '$2'" >&2 && exit 1; }
}

mkfifo to-session
"${SLUICE:?}" mcp --listen 127.0.0.1:0 <to-session >from-session 2>log &
exec 3>to-session
echo '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"shell","version":"1"}}}' >&3
echo '{"jsonrpc":"2.0","method":"notifications/initialized"}' >&3
await 'listening on' log
url=$(sed -n 's/.*listening on //p' log)

curl --noproxy '*' -sN -H "Authorization: Bearer $("$SLUICE" token webhook)" "$url/events" >replies &
await '^: connected' replies

post() { curl --noproxy '*' -sS -w ' %{http_code}' -H "x-signature-256: $signature" -d "$1" "$url/any/path"; }
body='build 1234 failed: a+b=c & 100% done'
signature=$(printf %s "$body" | openssl dgst -sha256 -hmac "$WEBHOOK_SECRET" | sed 's/.* //')
expect "$(post "forged $body")" 'unauthorized 401'
expect "$(post "$body")" 'ok 200'

await "\"content\":\"$body\"" from-session
await '"path":"/any/path"' from-session
await '"method":"POST"' from-session
expect "$(grep -c notifications/claude/channel from-session)" 1
chat_id=$(sed -n 's/.*"chat_id":"\([^"]*\)".*/\1/p' from-session)
printf '%s\n' '{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"reply","arguments":{"chat_id":"'"$chat_id"'","text":"on it\nsecond line"}}}' >&3
await '"id":2.*"text":"sent' from-session
await "^data: Reply to $chat_id: on it$" replies
await '^data: second line$' replies
echo "ok: the openssl and curl round trip"
