apiVersion: v2
name: credguard
description: Denies credential files to selected pods, from their first instruction
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
