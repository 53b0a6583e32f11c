"""The Cox models of discharge and death."""
