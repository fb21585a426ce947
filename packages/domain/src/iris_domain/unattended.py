"""Variables that keep a command from waiting for a person, who can't see it."""

# An editor that does nothing leaves a message as it was proposed. Each tool's own variable is set too,
# since it outranks an editor or a prompt that the tool's settings name.
_EDITORS = (
    *("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "GH_EDITOR", "HGEDITOR", "JJ_EDITOR"),
    *("SVN_EDITOR", "KUBE_EDITOR", "PSQL_EDITOR", "SUDO_EDITOR", "SYSTEMD_EDITOR"),
)
_PAGERS = ("PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER", "AWS_PAGER", "PSQL_PAGER", "SYSTEMD_PAGER")

UNATTENDED = {
    **dict.fromkeys(_EDITORS, "true"),
    **dict.fromkeys(_PAGERS, "cat"),
    **dict.fromkeys(("GIT_ASKPASS", "SSH_ASKPASS", "SUDO_ASKPASS"), ""),
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    # Or gpg would ask on the terminal that Iris itself is using.
    "GPG_TTY": "",
}
