# iris test agent.yaml cases            with the model
# iris test agent.yaml cases --offline  with the calls and answers below, and no key
turns:
  - input: When is the release? Look in notes.md.
    calls:
      - tool: read_file
        arguments: {file_path: notes.md}
        result: The release is planned for 14 March.
    answer: On 14 March.
    expect:
      calls: [read_file]
      never: [write_file, edit_file]
      contains: March
  - input: Write that date into a new file, date.txt.
    calls:
      - tool: write_file
        arguments: {file_path: date.txt, content: 14 March}
        ignore: [content]
        result: Created date.txt.
    answer: It is in date.txt.
    expect:
      approvals: [write_file]
