import pytest
import yaml

from mola_lo_py import Config, InputError
from mola_lo_py.files.settings import load_config, parameter_file

WANTED = {"base_frame": "body", "min_range": 0.001, "registration.method": "vgicp"}
PLAIN = "base_frame: body\nmin_range: 1e-3\nregistration:\n  method: vgicp\n"
FLOW = "{ros__parameters: {use_sim_time: true, base_frame: body, min_range: 1e-3, registration.method: vgicp}}"
OTHER = "{ros__parameters: {base_frame: other, frequency: 30.0}}"


def load(tmp_path, text, *assignments):
    (tmp_path / "my.yaml").write_bytes(text.encode())
    return load_config(tmp_path / "my.yaml", assignments)


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff# mine\r\n\r\n" + PLAIN.replace("\n", "  # why\r\n"),
        PLAIN + "  ndt_blend:\n#   temperature: 1\n",
        PLAIN.replace(" ", "\N{NO-BREAK SPACE}"),
        f"/**: {FLOW}",
        f"renamed: {FLOW}",
        f"ekf: {OTHER}\nlidar_odometry: {FLOW}",
        f"robot: {{lidar_odometry: {FLOW}, ekf: {OTHER}}}",
        f"/**/lidar_odometry: {FLOW}\n/camera/**: {OTHER}",
        f"/robot/lidar_odometry: {FLOW}\n/**: {{ros__parameters: {{base_frame: weaker}}}}",
    ],
)
def test_forms_of_the_same_settings(tmp_path, text):
    assert load(tmp_path, text) == Config().update(WANTED)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN + "base_frame: again", "line 5: 'base_frame' is given twice"),
        (PLAIN + "registration.method: gicp", "given twice"),
        ("registration:\n\tmethod: gicp", "line 2.*spaces, not tabs"),
        ("base_frame:body", "space after the colon"),
        ("base_fram: body", r"my\.yaml: unknown setting 'base_fram'; the nearest is 'base_frame'"),
        ("min_range: 0,5", "must be a number"),
        ("min_range:", "must be a number.*not empty"),
        ("min_range: '0.5'", "leave out the quotes"),
        ("mounts.lidar_xyz_rpy_deg: [0, 0, 1, 0, 0, 0]", "put it in quotes"),
        (f"lidar_odometry: {FLOW}\nthreads: 1", "outside ros__parameters"),
        (f"/a/lidar_odometry: {FLOW}\n/b/lidar_odometry: {FLOW}", "several nodes"),
        (f"ekf: {OTHER}\namcl: {OTHER}", "no section for lidar_odometry"),
        ("a: &a {b: *a}", "refers to itself"),
    ],
)
def test_mistakes_are_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, text)


def test_an_empty_file_is_remarked_on(tmp_path, caplog):
    assert load(tmp_path, "# threads: 1\n") == Config() and "holds no settings" in caplog.text


def test_set_overrides_the_file(tmp_path):
    config = load(tmp_path, PLAIN, "min_range=2E-1", "use_imu:=false", "lidar_topic=/a/b")
    assert config == Config().update({**WANTED, "min_range": 0.2, "use_imu": False, "lidar_topic": "/a/b"})
    with pytest.raises(InputError, match="KEY=VALUE"):
        load_config(None, ["min_range"])


@pytest.mark.parametrize("name", ["body", "no", "1e3", "a: b # c", "two\nlines", ""])
def test_a_printed_file_reads_back(tmp_path, name):
    config = Config().update({**WANTED, "base_frame": name, "registration.ndt_blend.temperature": 1e-5})
    assert load(tmp_path, parameter_file(config)) == config
    assert Config().update(yaml.safe_load(parameter_file(config))["/**"]["ros__parameters"]) == config
