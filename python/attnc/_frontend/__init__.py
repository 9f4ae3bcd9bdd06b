"""From a call, a description or a model to IR: arguments, tracing and building."""
