"""From asking for a sandbox to the first output of `echo` in it, without the pool and with it."""

from harness import ROUNDS, Bundle, LeanClient, bwrap_command, compare, running_server, time_to_first_output
from harness.jobs import ECHO, ECHOED, time_new_sandbox

with running_server("--no-pool") as server, Bundle("runc", *ECHO) as runc:
    client = LeanClient(server)
    cold = {
        "Cubby": lambda: time_new_sandbox(client),
        "runc run": lambda: time_to_first_output(runc.run_command(), ECHOED),
    }
    compare("Create to first output with the pool off", cold, peer="runc run", target=0.4)

with running_server() as server, Bundle("crun", *ECHO) as crun:
    client = LeanClient(server)
    pooled = {
        "Cubby": lambda: time_new_sandbox(client),
        "bwrap": lambda: time_to_first_output(bwrap_command(*ECHO), ECHOED),
        "crun run": lambda: time_to_first_output(crun.run_command(), ECHOED),
    }
    compare("Create to first output from the pool", pooled, peer=["bwrap", "crun run"], target=0.5)
    # No pool lasts this long, so it shows what making and ending sandboxes costs the client that runs beside them.
    compare("The same without end", pooled, peer=["bwrap", "crun run"], target=0.5, rounds=10 * ROUNDS, idle=0)
