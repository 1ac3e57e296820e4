"""Cases are dealt to workers by the time that they take."""

from hypothesis import given
from hypothesis import strategies as st

from nncts.run.backlog import Backlog


@given(st.integers(1, 200), st.integers(1, 8), st.randoms(use_true_random=False))
def test_each_job_is_done_once_whatever_is_given_back(count, workers, random):
    backlog, held, done = Backlog(32, 3.0), [], []
    backlog.add(range(count))
    backlog.seal()
    while not backlog.wait_for_end(0):
        if len(held) < workers and len(done) + sum(map(len, held)) < count:
            held.append(backlog.take(workers))
            assert 1 <= len(held[-1]) <= 32
        else:
            batch = held.pop(random.randrange(len(held)))
            ran = len(batch) - random.randint(0, len(batch)) if len(batch) > 1 else 1
            done += batch[:ran]
            backlog.finish(batch, ran, random.choice([0, 0.001, 60]))
    assert sorted(done) == list(range(count)) and backlog.take(workers) == []


def test_a_batch_is_long_only_while_there_is_plenty_left():
    def size(seconds_each, left):
        backlog = Backlog(512, 3.0)
        backlog.add(range(left + 1))
        backlog.finish(backlog.take(4), 1, seconds_each)
        return len(backlog.take(4))

    assert [size(0.0001, 900), size(0.5, 900), size(0.5, 10), size(60, 900)] == [512, 6, 1, 1]


def test_a_few_slow_cases_are_shared_only_on_request(cli, tmp_path, three_cases):
    def drivers(*more):
        run = cli("run", three_cases, "-b", "cluster_backends:OnHost", "-osleep=0.6", *more)
        assert run.outcomes == ["pass"] * 3
        events = (tmp_path / "events").read_text().split()
        (tmp_path / "events").unlink()
        return events.count("started")

    assert drivers() == 1 and drivers("--jobs", 3) > 1


def test_what_is_left_of_a_slow_batch_still_runs_once_and_in_order(cli, write):
    spec = write(
        "many.mod.py",
        """
        for start in range(30):
            x, y = Input("x", "TENSOR_FLOAT32", "{1}"), Output("y", "TENSOR_FLOAT32", "{1}")
            Model().Operation("NEG", x).To(y)
            Example({x: [start], y: [-start]}, name=f"n{start}").DisableLifeTimeVariation()
        """,
    )
    run = cli("run", spec, "-b", "misbehaving:Misbehaving", "-ofault=slow", "-oon=20")
    assert (run.outcomes, run.exit_code) == (["pass"] * 30, 0)
    assert [seen["seconds"] > 1 for seen in run.observed].index(True) == 20
