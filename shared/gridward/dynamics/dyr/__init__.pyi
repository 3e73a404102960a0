from .file import DyrFile as DyrFile
from .file import UnknownModels as UnknownModels
from .reader import read_dyr as read_dyr
