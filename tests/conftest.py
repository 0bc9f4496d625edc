from fuzz.verifying import verify_every_edit

verify_every_edit()
