"""A process's command line."""
from harness import rows


def command_of(frame, pid):
    return next((row.get("command") for row in rows([frame], "why", pid=pid)), None)


def test_it_is_cut_and_read_again_after_an_exec_that_keeps_the_name(programs, watch):
    loop = "while sleep 0.05; do :; done"
    # A read with a time-out may take its line and still time out, so this only asks whether one has come.
    script = f'until read -t 0; do sleep 0.05; done; exec bash -c "{loop}" {"x" * 300}'
    program = programs("bash", "-c", "echo {}; exec bash -c \"$0\"", script)
    program.next()
    kerntop = watch("-t", "why", "-p", program.pid, "--whole-commands")
    kerntop.until(lambda frame: command_of(frame, program.pid) == f"bash -c {script}"[:256] + "...")
    program.go()
    kerntop.until(lambda frame: command_of(frame, program.pid) == f"bash -c {loop} {'x' * 300}"[:256] + "...")
