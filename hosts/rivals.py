"""What the rival transports share."""

from typing import TypeVar

from mrclab.hosts.mrc.settings import Settings as MrcSettings
from mrclab.hosts.mrc.transport import CONTROLLERS
from mrclab.hosts.policies import POLICIES
from mrclab.model.plugins import is_plugin
from mrclab.model.schema import Spec, below, one_of
from mrclab.model.transport import TransportSpec

S = TypeVar("S", bound=Spec)


def own_settings(settings_class: type[S], spec: TransportSpec) -> S:
    """One experiment is rerun across transports, so MRC's parameters, and its plug-ins', are passed over."""
    ours = [field.alias or name for name, field in settings_class.model_fields.items()]
    if not any(map(is_plugin, spec.classes().values())):  # a user's class may take any
        theirs = {*MrcSettings.model_fields}
        theirs.update(*(cls.defaults for cls in POLICIES.values()))
        theirs.update(*(cls.defaults for cls in CONTROLLERS.values()))
        for key in spec.params:
            if key not in theirs:
                one_of(key, ours, "parameter", ("params", key))
    with below("params"):
        return settings_class.check({key: value for key, value in spec.params.items() if key in ours})
