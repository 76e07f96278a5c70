"""The functions and operators that a formula may use.

`builtins` lists them by name. To add one, write it in the file of its kind and list it there.
"""
