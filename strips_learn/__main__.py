from strips_learn.cli import main

main(prog_name="strips-learn")
