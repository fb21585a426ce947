"""AG-UI, for CopilotKit and its like. A thread is a conversation."""
