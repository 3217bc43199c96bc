#!/usr/bin/env bash
# Streams a run's text with grpcurl and jq, and resumes it when the connection drops. Reflection supplies the types.
#
#   TAILRACE_API_KEY=app-... ./grpcurl.sh "Where is my order?" '{"customer": "Ada"}'
set -uo pipefail

seen=$(mktemp) errors=$(mktemp)
trap 'rm "$seen" "$errors"' EXIT

# A start that is cut off may or may not have been stored. With the same key, asking again never makes a second run.
method=StartRun
request=$(jq -n --arg query "${1:-}" --arg inputs "${2:-}" --arg key "$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')" \
  '{user: "example", query: $query, inputsJson: $inputs, idempotencyKey: $key}')

for ((failures = 0; failures < 100; failures++)); do
  # grpcurl fills in the key itself, which keeps it out of the list of processes.
  grpcurl -plaintext -max-time 30 -max-msg-sz 2147483647 -expand-headers -H 'authorization: Bearer ${TAILRACE_API_KEY}' \
    -d @ "${TAILRACE_GRPC:-127.0.0.1:50051}" "tailrace.runs.v1.RunService/$method" <<<"$request" 2>"$errors" |
    tee "$seen" |
    jq -j --unbuffered '.events[]? | .textChunk.text // (.textReplaced | values | "\n[The answer starts again.]\n" + .text)'
  status=${PIPESTATUS[0]}

  last=$(jq -sc '[.[].events[]?] | last' "$seen")
  case $(jq -r 'if .runPaused then "paused" else .runFinished.status end' <<<"$last") in
    null) ;;
    paused) echo "The run waits for a person." >&2 && exit 1 ;;
    STATUS_FAILED) jq -r .runFinished.error <<<"$last" >&2 && exit 1 ;;
    *) echo && exit ;;
  esac

  # The exit status is 64 and the call's code, or 1 if there was no call. Only these may pass by themselves.
  case $status in 1 | $((64 + 4)) | $((64 + 14))) ;; *) break ;; esac
  if [ -s "$seen" ]; then
    method=FollowRun failures=0
    request=$(jq -s '{runId: .[0].run.id, user: "example", after: ([.[0].after, .[].events[]?.id] | last)}' "$seen")
  fi
  sleep 0.5
done
cat "$errors" >&2
exit 1
