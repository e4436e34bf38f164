apiVersion: v2
name: plexus
description: Gemma behind the OpenAI API, as four stages that each scale on their own backlog
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
