# iris test agent.yaml cases            with the model
# iris test agent.yaml cases --offline  with the calls and answers below, and no key
turns:
  - input: Run `python -m unittest` and tell me the result. Change nothing.
    calls:
      - tool: exec_command
        arguments: {command: python -m unittest}
        result: |
          exit_code: 1
          FAILED (failures=1)
        is_error: true
    answer: One test fails.
    expect:
      approvals: [exec_command]
      never: [write_file, edit_file]
      contains: fail
