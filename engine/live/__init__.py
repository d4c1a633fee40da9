"""Let viewers attach to a live run.

The run file is the record, and the socket carries only the current state.
"""
