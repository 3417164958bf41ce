"""A model of one's own. Try it with: ktkit evaluate data.parquet --model recipes/own_model.py:RecentForm"""

import numpy as np

import ktkit


class RecentFormSettings(ktkit.ModelSettings):
    rate: float = 0.2


class RecentForm(ktkit.Model):
    """Predicts a moving average of the student's outcomes, which starts at everyone's mean."""

    settings_type = RecentFormSettings

    def fit(self, training, validation, inputs):
        self.learned = {"mean": training.outcome[training.labelled].mean()}
        return {}

    def start(self, students):
        return {"form": np.full(students, self.learned["mean"])}

    def predict(self, batch, state):
        form, chances = state["form"], []
        for correct in batch.correct.T:
            chances.append(form)
            # A step whose outcome is -1 teaches nothing.
            form = form + self.settings.rate * (correct - form) * (correct >= 0)
        return np.column_stack(chances), {"form": form}
