"""BPF-LSM programs run under every preemption model."""

import time

from support.home import denying
from support.preemption import list_preemptible_models, open_model_file, run_readers
from support.sessions import as_root


def test_no_read_succeeds_under_a_preemptible_model(home, sessions):
    home.write("token")
    with open_model_file() as model_file:
        for model in list_preemptible_models():
            model_file.write(model.encode())
            shell = sessions.start(denying("~/token"))
            with run_readers(shell, "~/token") as success_counts:
                time.sleep(0.5)
            assert success_counts == [0] * 4, model
            assert "guard_problem" not in as_root("status", "--json").stdout
    shell.refuses("cat ~/token")
