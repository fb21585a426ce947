name: coding-agent

# provider/name. The key comes from the environment, or from a file named with --env-file.
model: openai/gpt-5.4-mini

context:
  path: context.yaml     # its instructions, and the workspace's AGENTS.md

tools:
  builtin: [file.read, file.list, file.grep, file.write, file.edit, exec.command, exec.python, exec.background]

permissions:
  workspace: workspace   # or point --workspace at your own project
  writes: confirm        # confirm, allow or deny
  execute: confirm
  allow_commands: [ls, pwd, git status]   # these need no approval

command:
  mode: native           # no isolation. For a sandbox: bubblewrap on Linux, or docker after `iris sandbox build`
  timeout_seconds: 120

session:
  backend: sqlite        # conversations are kept in .iris/session.db
  rewind: true           # records what each run changes, for `iris diff` and `iris undo`
