#!/usr/bin/env bash
# Drives a command-line client: `cli presto`, `cli trino`, `curl_loop Presto` or `curl_loop Trino`.
# driver_test.go has the protocol. A cancel is Ctrl-C.
set -m # each job gets a process group, as in a terminal
PATH=$PWD/../runtimes/env/bin:$PATH

cli() {
  local options=(--server "$url" --user "$user" --output-format TSV)
  [[ $password ]] && options+=(--password --truststore-path "$ca_file")
  PRESTO_PASSWORD=$password TRINO_PASSWORD=$password java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC \
    --enable-native-access=ALL-UNNAMED --sun-misc-unsafe-memory-access=allow \
    -jar "../java/$1-cli-executable.jar" "${options[@]}" --execute "$(printf '%s;' "${statements[@]}")"
}

curl_loop() {
  local request=(curl --silent --show-error --fail --compressed -H "X-$1-User: $user") sql page next current
  [[ $password ]] && request+=(--user "$user:$password" --cacert "$ca_file")
  [[ $session ]] && request+=(-H "X-Gateway-Session: $session")
  trap '"${request[@]}" -X DELETE "$current"; exit 130' INT
  for sql in "${statements[@]}"; do
    : >"$scratch/pages"
    page=$("${request[@]}" "$url/v1/statement" -d "$sql") || return
    while next=$(jq -r '.nextUri // empty' <<<"$page") && [[ $next ]]; do
      current=$next
      page=$("${request[@]}" "$current") || return
      echo "$page" >>"$scratch/pages"
    done
    jq 'select(.error).error.message | halt_error' <<<"$page" || return
  done
  jq -r '.data[]? | @tsv' "$scratch/pages"
}

answer() {
  trap : INT
  local error=
  ("$@") </dev/null >"$scratch/rows" 2>"$scratch/errors" || error="exit $?: $(tr '\n' ' ' <"$scratch/errors")"
  sed $'s/^/row\t/' "$scratch/rows"
  printf 'end\t%s\n' "$error"
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
while IFS= read -r line; do
  if [[ $line == cancel ]]; then
    kill -INT -- "-$!"
    continue
  fi
  IFS=$'\a' read -ra fields <<<"${line//$'\t'/$'\a'}" # read would merge adjacent tabs
  url=${fields[1]} user=${fields[2]} password=${fields[3]} ca_file=${fields[4]} session=${fields[5]} statements=("${fields[@]:6}")
  answer "$@" &
done
for job in $(jobs -rp); do kill -KILL -- "-$job"; done
