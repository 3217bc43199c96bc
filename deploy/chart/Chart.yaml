apiVersion: v2
name: tailrace
description: Runs Dify apps unchanged, as durable, streaming gRPC services.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
