"""What gpumuster-job makes of --hosts and --hostfile, before it reaches any host."""

from pathlib import Path

import pytest

from gpumuster.file.errors import InputError
from gpumuster.launch.job.launcher import without_option
from gpumuster.launch.job.results_file import ResultsFile
from gpumuster.launch.job.ssh.hosts import Host, hosts_in
from gpumuster.launch.job.status import SetUpError


@pytest.mark.parametrize("typed", ["n[3,4],n1", " n3, n4 n1,", "n[3, 4],n1,n3", "n3:8,n4:8,n1:8"])
def test_a_list_as_users_type_it(typed):
    assert hosts_in([f"--hosts={typed}"]) == [Host("n3"), Host("n4"), Host("n1")]


def test_a_hostfile_of_any_launcher():
    Path("hosts").write_text(
        "\ufeff# All\r\nme@10.0.0.[8-9] slots = 8 max-slots=8 # Two\r\n\r\nb:4"
    )
    hosts = [Host("10.0.0.8", "me"), Host("10.0.0.9", "me"), Host("b")]
    assert hosts_in(["--hostfile", "hosts"]) == hosts


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        *(
            (["--hosts", name], "is no host")
            for name in ("-v", "a;b", "$(b)", "n[1", "n[4-1]", "::1")
        ),
        (["--hosts"], "names no host"),
        (["--hosts", "n[1-99999999999]"], "over 4,096 hosts"),
        (["--hostfile", "none"], "cannot read none"),
        (["--hostfile", "/dev/zero"], "too long"),
        (["--hosts", "a", "--hostfile", "b"], "not both"),
    ],
)
def test_what_is_no_list_of_hosts_is_refused(arguments, says):
    with pytest.raises((SetUpError, InputError), match=says):
        hosts_in(arguments)


@pytest.mark.parametrize("given", [["-o", "x"], ["-ox"], ["--output", "x"], ["--output=x"]])
def test_the_output_is_taken_out_of_the_ranks_options_in_every_form(given):
    assert without_option([*given, "--only", "sum"], "--output", "-o") == ["--only", "sum"]


@pytest.mark.parametrize(
    ("name", "says"), [("r.h5", "--force"), (".", "not a regular"), ("no/r.h5", "cannot write")]
)
def test_an_output_that_could_not_be_written_in_the_end_is_refused_at_the_start(name, says):
    Path("r.h5").touch()
    ResultsFile("r.h5", "").check_usable(may_replace=True)
    with pytest.raises(SetUpError, match=says):
        ResultsFile(name, "").check_usable(may_replace=False)
