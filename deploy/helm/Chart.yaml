apiVersion: v2
name: presto-gateway
description: A protocol-aware gateway in front of Presto and Trino coordinators
type: application
version: 0.2.0
kubeVersion: ">=1.27.0-0"
keywords: [presto, trino, gateway]
