"""`python -m anygram.ctc SCRIPT` runs a script written for pyctcdecode and kenlm."""

from anygram.integrations.standing_in import run

if __name__ == "__main__":
    run("anygram.ctc", "kenlm", "pyctcdecode")
