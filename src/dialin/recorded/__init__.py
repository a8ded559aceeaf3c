"""Which columns of a recorded table hold the options, rewards, counts and context.

A column is taken for a role if the user names it, or if its heading leaves no doubt.
"""
