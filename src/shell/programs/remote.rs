//! Programs that run a command on another machine or in a container.
//!
//! Options that take the paths of keys, certificates and environment files are `Text` and not `InputFile`: these
//! programs use such files without printing them, so a guard on file reads must not match.

use crate::shell::program_spec::OptionKind::{Flag, OptionalText, OutputFile, Text};
use crate::shell::program_spec::{ExecutionContext, InnerSyntax, OperandKind, OptionGroup, ProgramSpec, WrapperSpec};

pub static SPECS: &[ProgramSpec] = &[DOCKER, KUBECTL, SSH, DOCKER_COMPOSE];

/// The operand before the inner command is a host, a container, an image, a service or a pod.
const REMOTE_COMMAND: WrapperSpec =
    WrapperSpec { leading_operand_count: 1, inner_syntax: InnerSyntax::Command, context: ExecutionContext::Remote };

const DEFAULTS: ProgramSpec = ProgramSpec { operands: OperandKind::ActionNames, ..ProgramSpec::DEFAULT };

const SSH: ProgramSpec = ProgramSpec {
    names: &["ssh"],
    options: &[OptionGroup::new(Flag, "-4 -6 -C -T -a -k -n -q -t -v -x"), OptionGroup::new(Text, "-c -l -m -p")],
    unsafe_options: &[
        OptionGroup::new(Flag, "-A -G -K -M -N -V -X -Y -f -g -s -y"),
        OptionGroup::new(Text, "-B -D -F -I -J -L -O -P -Q -R -S -W -b -e -i -o -w"),
        OptionGroup::new(OutputFile, "-E"),
    ],
    wrapper: Some(WrapperSpec { inner_syntax: InnerSyntax::JoinedScript, ..REMOTE_COMMAND }),
    ..DEFAULTS
};

const DOCKER: ProgramSpec = ProgramSpec {
    names: &["docker"],
    options: &[OptionGroup::new(Flag, "-D -v --debug --version"), OptionGroup::new(Text, "-l --log-level")],
    unsafe_options: &[
        OptionGroup::new(Flag, "--tls --tlsverify"),
        OptionGroup::new(Text, "-H -c --config --context --host --tlscacert --tlscert --tlskey"),
    ],
    subcommands: &[COMPOSE, DOCKER_EXEC, DOCKER_RUN, DOCKER_CONTAINER],
    exposes_option_values: true,
    ..DEFAULTS
};

const DOCKER_CONTAINER: ProgramSpec =
    ProgramSpec { names: &["container"], subcommands: &[DOCKER_EXEC, DOCKER_RUN], ..DEFAULTS };

const DOCKER_EXEC: ProgramSpec = ProgramSpec {
    names: &["exec"],
    options: &[
        OptionGroup::new(Flag, "-d -i -t --detach --interactive --tty"),
        OptionGroup::new(Text, "-w --detach-keys --workdir"),
    ],
    unsafe_options: &[OptionGroup::new(Flag, "--privileged"), OptionGroup::new(Text, "-e -u --env --env-file --user")],
    wrapper: Some(REMOTE_COMMAND),
    ..DEFAULTS
};

const DOCKER_RUN: ProgramSpec = ProgramSpec {
    names: &["run"],
    options: &[
        OptionGroup::new(Flag, "-d -i -q -t --detach --init --interactive --quiet --read-only --rm --tty"),
        OptionGroup::new(Text, "-l -m -w --cpus --label --memory --name --platform --pull --workdir"),
    ],
    unsafe_options: &[
        OptionGroup::new(
            Flag,
            "-P --no-healthcheck --oom-kill-disable --privileged --publish-all --sig-proxy --use-api-socket",
        ),
        OptionGroup::new(
            Text,
            "-a -c -e -h -p -u -v --add-host --annotation --attach --blkio-weight --blkio-weight-device --cap-add \
             --cap-drop --cgroup-parent --cgroupns --cidfile --cpu-count --cpu-percent --cpu-period --cpu-quota \
             --cpu-rt-period --cpu-rt-runtime --cpu-shares --cpuset-cpus --cpuset-mems --detach-keys --device \
             --device-cgroup-rule --device-read-bps --device-read-iops --device-write-bps --device-write-iops --dns \
             --dns-option --dns-search --domainname --entrypoint --env --env-file --expose --gpus --group-add \
             --health-cmd --health-interval --health-retries --health-start-interval --health-start-period \
             --health-timeout --hostname --io-maxbandwidth --io-maxiops --ip --ip6 --ipc --isolation --label-file \
             --link --link-local-ip --log-driver --log-opt --mac-address --memory-reservation --memory-swap \
             --memory-swappiness --mount --net --network --network-alias --oom-score-adj --pid --pids-limit \
             --publish --restart --runtime --security-opt --shm-size --stop-signal --stop-timeout --storage-opt \
             --sysctl --tmpfs --ulimit --user --userns --uts --volume --volume-driver --volumes-from",
        ),
    ],
    wrapper: Some(REMOTE_COMMAND),
    ..DEFAULTS
};

const COMPOSE: ProgramSpec = ProgramSpec {
    names: &["compose"],
    options: &[
        OptionGroup::new(Flag, "--compatibility --dry-run"),
        OptionGroup::new(Text, "--ansi --parallel --progress"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "--all-resources"),
        OptionGroup::new(Text, "-f -p --env-file --file --profile --project-directory --project-name"),
    ],
    subcommands: &[COMPOSE_EXEC, COMPOSE_RUN],
    ..DEFAULTS
};

const DOCKER_COMPOSE: ProgramSpec = ProgramSpec { names: &["docker-compose"], exposes_option_values: true, ..COMPOSE };

const COMPOSE_EXEC: ProgramSpec = ProgramSpec {
    names: &["exec"],
    options: &[
        OptionGroup::new(Flag, "-T -d -i -t --detach --dry-run --interactive --no-tty --tty"),
        OptionGroup::new(Text, "-w --index --workdir"),
    ],
    unsafe_options: &[OptionGroup::new(Flag, "--privileged"), OptionGroup::new(Text, "-e -u --env --user")],
    wrapper: Some(REMOTE_COMMAND),
    ..DEFAULTS
};

const COMPOSE_RUN: ProgramSpec = ProgramSpec {
    names: &["run"],
    options: &[
        OptionGroup::new(
            Flag,
            "-T -d -i -q -t --build --detach --dry-run --interactive --no-deps --no-tty --quiet --quiet-build \
             --quiet-pull --rm --tty --use-aliases",
        ),
        OptionGroup::new(Text, "-l -w --label --name --pull --workdir"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-P --remove-orphans --service-ports"),
        OptionGroup::new(
            Text,
            "-e -p -u -v --cap-add --cap-drop --entrypoint --env --env-from-file --publish --user --volume",
        ),
    ],
    wrapper: Some(REMOTE_COMMAND),
    ..DEFAULTS
};

const KUBECTL: ProgramSpec = ProgramSpec {
    names: &["kubectl"],
    options: &[
        OptionGroup::new(Flag, "--disable-compression --match-server-version --warnings-as-errors"),
        OptionGroup::new(Text, "-n --namespace --request-timeout"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "--insecure-skip-tls-verify"),
        OptionGroup::new(
            Text,
            "-s -v --as --as-group --as-uid --cache-dir --certificate-authority --client-certificate --client-key \
             --cluster --context --kubeconfig --kuberc --log-flush-frequency --password --profile --server \
             --tls-server-name --token --user --username --v --vmodule",
        ),
        OptionGroup::new(OutputFile, "--profile-output"),
    ],
    subcommands: &[KUBECTL_EXEC, KUBECTL_RUN],
    has_global_options: true,
    exposes_option_values: true,
    ..DEFAULTS
};

const KUBECTL_EXEC: ProgramSpec = ProgramSpec {
    names: &["exec"],
    options: &[
        OptionGroup::new(Flag, "-i -q -t --quiet --stdin --tty"),
        OptionGroup::new(Text, "-c --container --pod-running-timeout"),
    ],
    unsafe_options: &[OptionGroup::new(Text, "-f --filename")],
    wrapper: Some(WrapperSpec { inner_syntax: InnerSyntax::CommandAfterSeparator, ..REMOTE_COMMAND }),
    ..DEFAULTS
};

const KUBECTL_RUN: ProgramSpec = ProgramSpec {
    names: &["run"],
    options: &[
        OptionGroup::new(Flag, "-i -q -t --attach --command --leave-stdin-open --quiet --rm --stdin --tty --wait"),
        OptionGroup::new(OptionalText, "--dry-run"),
        OptionGroup::new(Text, "-l --annotations --labels --pod-running-timeout --port --restart --timeout"),
    ],
    unsafe_options: &[
        OptionGroup::new(
            Flag,
            "-R --allow-missing-template-keys --expose --force --privileged --recursive --save-config \
             --show-managed-fields",
        ),
        OptionGroup::new(OptionalText, "--cascade"),
        OptionGroup::new(
            Text,
            "-f -k -o --env --field-manager --filename --grace-period --image --image-pull-policy --kustomize \
             --output --override-type --overrides --template",
        ),
    ],
    ..KUBECTL_EXEC
};
