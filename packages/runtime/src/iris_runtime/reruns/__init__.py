"""Doing a run again with its recorded results, so that nothing has an effect. Test cases do the same."""
