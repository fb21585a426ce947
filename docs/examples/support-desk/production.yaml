extends: agent.yaml
session:
  backend: postgres
