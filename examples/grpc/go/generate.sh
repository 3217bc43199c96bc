#!/bin/sh
# Generates the stubs into gen/. It needs protoc, protoc-gen-go and protoc-gen-go-grpc.
set -eu
cd "$(dirname "$0")"
module=tailrace.example/client
options="module=$module,Mtailrace/runs/v1/events.proto=$module/gen/runs,Mtailrace/runs/v1/service.proto=$module/gen/runs"
${PROTOC:-protoc} -I "${PROTOS:-../../../protos}" --go_out="$options:." --go-grpc_out="$options:." \
  tailrace/runs/v1/events.proto tailrace/runs/v1/service.proto
