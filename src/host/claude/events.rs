//! The payload fields and supported replies of Claude Code's events. The fields are those of `sdk.d.ts` in its SDK.

use crate::base::time::Duration;
use crate::host::capabilities::{EventSupport, Registrable, Timeouts, define_event};
use crate::rules::events::EventName::*;
use crate::rules::events::ReplyKind::{Ask, Context, Deny, Warn};

pub const COMMON_FIELDS: &str = "session_id transcript_path cwd hook_event_name prompt_id permission_mode effort model context_window agent_id agent_type";

/// Marks an event that is known to exist from Claude Code 2.1.358 on.
const SINCE_2_1_358: Registrable = Registrable::Since([2, 1, 358]);

macro_rules! with_tool_fields {
    ($event_fields:literal) => {
        concat!($event_fields, " tool_name tool_input tool_use_id parent_tool_use_id mcp_server")
    };
}

/// Sets the timeouts of an event for which the host applies 30 seconds unless the settings entry specifies a timeout.
const fn with_short_timeout(support: EventSupport) -> EventSupport {
    support.with_timeouts(Timeouts {
        assumed: Duration::from_seconds(30),
        default: Duration::from_minutes(10),
        max: Duration::from_days(1),
    })
}

const MODEL_SWITCH_FIELDS: &str = "from_model to_model requested_model source context_tokens prompt_cache_warm cache_ttl estimated_cache_write_usd pricing";
const TASK_FIELDS: &str = "task_id task_subject task_description teammate_name team_name";

// Most events omit `Warn`, because the host does not display the warning. On PreCompact, the model that writes the
// summary would receive the warning as an instruction.
// TaskCompleted and TeammateIdle can be denied only by exit status 2, which the hook never returns.
/// The events that the host sends, each with the replies that the host acts on and the event-specific payload fields.
#[rustfmt::skip]
pub static EVENTS: [EventSupport; 35] = [
    define_event(PreToolUse, &[Deny, Ask, Context, Warn], with_tool_fields!("")),
    define_event(PostToolUse, &[Deny, Context, Warn], with_tool_fields!("tool_response duration_ms")),
    define_event(PostToolUseFailure, &[Context, Warn], with_tool_fields!("error is_interrupt duration_ms")),
    define_event(PostToolBatch, &[Deny, Context], "tool_calls"),
    define_event(PermissionRequest, &[Deny], with_tool_fields!("permission_suggestions")),
    define_event(PermissionDenied, &[], with_tool_fields!("reason")),
    define_event(PreSkillShellCommand, &[Deny, Ask], with_tool_fields!("command_name command_source invoked_by")).with_registration(SINCE_2_1_358),
    with_short_timeout(define_event(UserPromptSubmit, &[Deny, Context, Warn], "prompt source session_title attachments")),
    define_event(UserPromptExpansion, &[Deny, Context], "expansion_type command_name command_args command_source prompt"),
    define_event(Stop, &[Deny, Warn], "stop_hook_active last_assistant_message background_tasks session_crons"),
    define_event(StopFailure, &[], "error error_details last_assistant_message"),
    define_event(Interrupt, &[], "source reason via").with_registration(SINCE_2_1_358),
    define_event(SessionStart, &[Context, Warn], "source session_title seconds_since_last_response context_tokens \
        prompt_cache_likely_expired estimated_cache_write_usd"),
    define_event(SessionEnd, &[], "reason")
        .with_timeouts(Timeouts { assumed: Duration::from_millis(1500), default: Duration::from_minutes(1), max: Duration::from_minutes(1) }),
    define_event(Setup, &[Context], "trigger"),
    define_event(Notification, &[], "message title notification_type"),
    define_event(SubagentStart, &[Context], ""),
    define_event(SubagentStop, &[Deny], "stop_hook_active agent_transcript_path last_assistant_message background_tasks session_crons"),
    define_event(PreCompact, &[Deny], "trigger custom_instructions"),
    define_event(PostCompact, &[], "trigger compact_summary"),
    with_short_timeout(define_event(PreModelSwitch, &[Deny, Ask], MODEL_SWITCH_FIELDS)).with_registration(SINCE_2_1_358),
    with_short_timeout(define_event(PostModelSwitch, &[Context], MODEL_SWITCH_FIELDS)).with_registration(SINCE_2_1_358),
    define_event(TeammateIdle, &[], "teammate_name team_name"),
    define_event(TaskCreated, &[Deny], TASK_FIELDS),
    define_event(TaskCompleted, &[], TASK_FIELDS),
    define_event(Elicitation, &[], "mcp_server_name message mode url elicitation_id requested_schema"),
    define_event(ElicitationResult, &[], "mcp_server_name elicitation_id mode action content"),
    define_event(ConfigChange, &[Deny], "source file_path"),
    define_event(InstructionsLoaded, &[], "file_path memory_type load_reason globs trigger_file_path parent_file_path"),
    define_event(CwdChanged, &[], "old_cwd new_cwd"),
    define_event(FileChanged, &[], "file_path event"),
    define_event(DirectoryAdded, &[], "directory source").with_registration(SINCE_2_1_358),
    define_event(WorktreeCreate, &[], "name").with_registration(Registrable::Never),
    define_event(WorktreeRemove, &[], "worktree_path").with_registration(Registrable::Never),
    define_event(MessageDisplay, &[], "turn_id message_id index final delta").with_registration(Registrable::Never),
];
