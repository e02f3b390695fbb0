"""Race ctrlopt's rig against the peers: the experiments until the advice is good."""

from .options import chosen_rigs, rig_parser
from .studies import SETTINGS
from .table import print_race


def main() -> None:
    parser = rig_parser(__doc__)
    parser.add_argument("--method", choices=SETTINGS, default="model")
    options = parser.parse_args()
    print_race(chosen_rigs(options.rigs), options.method, range(options.seeds))


if __name__ == "__main__":
    main()
