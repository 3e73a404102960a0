"""The compiled power flow and continuation. `gridward.powerflow.network` builds their input."""
