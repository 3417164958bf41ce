from .ability.estimation import estimate_ability as estimate_ability
from .ability.table import read_ability as read_ability
from .artifacts.provenance import provenance_of as provenance_of
from .artifacts.tables import write_table as write_table
from .causality.graph import read_graph as read_graph
from .causality.graph import write_graph as write_graph
from .causality.mining import mine_causality as mine_causality
from .data.batches import Batch as Batch
from .data.histories import Histories as Histories
from .data.preprocessing import preprocess as preprocess
from .data.preprocessing import read_answers as read_answers
from .data.simulation import simulate as simulate
from .errors import InputError as InputError
from .errors import UsageError as UsageError
from .evaluation.auditing import audit as audit
from .evaluation.scoring import evaluate as evaluate
from .models.base import Model as Model
from .models.base import ModelSettings as ModelSettings
from .models.prediction import predict as predict
from .models.prediction import predict_with_mastery as predict_with_mastery
from .models.trained import TrainedModel as TrainedModel
from .models.trained import load_model as load_model
from .models.training import train as train
from .serving.tracer import Tracer as Tracer

__version__: str
