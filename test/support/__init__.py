"""What the tests share: helpers, stand-ins, the emulator and the fuzzer."""
