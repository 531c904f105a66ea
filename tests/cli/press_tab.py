# SPDX-License-Identifier: MIT
"""usage: press_tab.py bash|zsh SHARE <LINES

Types each line and a Tab into an interactive shell that finds its completions below SHARE, and
prints the line as the shell left it. What else the shell shows goes to stderr.
"""
import os
import pty
import re
import signal
import sys

shell, share = sys.argv[1:]
ARGUMENTS, SETUP = {
    "bash": (["--norc", "-i"], r"""
        . /usr/share/bash-completion/bash_completion
        bind -x '"\C-t": printf "<%s>%s<%s>" line "$READLINE_LINE" end; READLINE_LINE='
    """),
    "zsh": (["-f", "-i"], r"""
        fpath=($BASH_COMPLETION_USER_DIR/../zsh/site-functions $fpath)
        autoload compinit && compinit -u -D
        show() { printf '<%s>%s<%s>' line $BUFFER end; BUFFER= }
        zle -N show && bindkey -e '^T' show
    """),
}[shell]


def read_line():
    shown = b""
    while not (found := re.search(rb"<line>(.*)<end>", shown)):
        shown += os.read(terminal, 4096)
    sys.stderr.buffer.write(shown)
    return found[1].decode()


signal.alarm(60)
pid, terminal = pty.fork()
if not pid:
    os.environ.update(BASH_COMPLETION_USER_DIR=f"{share}/bash-completion", HISTFILE="/dev/null",
                      INPUTRC="/dev/null", TERM="dumb", SETUP=SETUP)
    os.execvp(shell, [shell, *ARGUMENTS])
os.write(terminal, b"eval \"$SETUP\"; printf '<%s><%s>' line end\n")
read_line()
for line in sys.stdin.read().splitlines():
    os.write(terminal, line.encode() + b"\t\x14")
    print(read_line().rstrip())
os.kill(pid, signal.SIGKILL)
