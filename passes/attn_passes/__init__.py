"""Every step from `attn` IR to an IREE module. Importing the package itself imports no compiler."""
