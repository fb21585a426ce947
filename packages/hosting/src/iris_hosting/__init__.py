"""What hosts share: dispatching a run, and following it. It knows no protocol."""
