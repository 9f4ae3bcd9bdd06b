"""What all GPU back ends share: running tile IR in registers. `isa.py` lists what each vendor must supply."""
