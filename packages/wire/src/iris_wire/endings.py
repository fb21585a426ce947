"""Why a model stopped, in every vendor's words. A reason that is not known to be fine is a failure."""

from iris_domain.model.endpoint import ModelEndpoint
from iris_domain.model.reply import FinishReason
from iris_wire.failures import interrupted

_WORDS = {
    FinishReason.STOP: "stop tool_calls tool_call function_call end_turn stop_sequence tool_use eos "
    "eos_token complete completed",
    FinishReason.LENGTH: "length model_length max_tokens max_output_tokens model_context_window_exceeded",
    FinishReason.CONTENT_FILTER: "content_filter content_filtered refusal safety recitation language "
    "blocklist prohibited_content spii model_armor image_safety image_prohibited_content "
    "image_recitation sensitive guardrail_intervened error_toxic",
}
_REASONS = {word: reason for reason, words in _WORDS.items() for word in words.split()}
# Gateways pass these off as `stop`.
_HIDDEN_FAILURES = ("malformed", "error", "failed", "unexpected_tool_call", "too_many_tool_calls", "missing_")


def finish_reason(endpoint: ModelEndpoint, given: str, native: str = "") -> FinishReason:
    """`native` is the word of the vendor behind a gateway. Raises `IrisModelError` for a failure."""
    reason, behind = _REASONS.get(given.lower()), _REASONS.get(native.lower())
    if reason is None or (behind is None and any(word in native.lower() for word in _HIDDEN_FAILURES)):
        raise interrupted(endpoint, f"its finish reason is {native or given}")
    return behind or reason if reason is FinishReason.STOP else reason
