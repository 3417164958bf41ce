from ktkit.cli import app

app(prog_name="ktkit")
